"""Running tasks on pyPESTO engines."""
