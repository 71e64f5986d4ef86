"""The study of Cassar et al.: depth order from boxes, labels, flags and the scene."""
