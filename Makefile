SHELL := bash
RUN := . scripts/env.sh &&

.PHONY: setup demo demo-picture templates lint test clean

setup:
	@scripts/setup.sh

# SOURCE: a video, a folder of pictures or a webcam. DETECTOR: a transformers detection model.
demo:
	@scripts/setup.sh $(if $(DETECTOR),export,openvino)
	@$(RUN) exec python -m vrd_depth_ros.tools.demo $(if $(SOURCE),--source "$(SOURCE)") \
		$(if $(DETECTOR),--detector "$(DETECTOR)") $(ARGS)

demo-picture: setup
	@$(RUN) python -m vrd_depth_ros.tools.demo.picture docs/demo.jpg

# After a change to models/ or to the networks' code. PARTS names parts to renew even if current.
templates:
	@$(RUN) python -m vrd_depth_ros.backends.export.template_writer $(PARTS)

lint: setup
	$(RUN) ruff check . && ruff format --check . && mypy && lint-imports

# A sourced ROS brings pytest plugins that fail under a current pytest.
test: lint
	$(RUN) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest $(ARGS)

clean:
	rm -rf .venv .venv-* *.egg-info
