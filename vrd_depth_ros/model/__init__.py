"""Model bundles, and what the pipeline asks of the backend that runs one."""
