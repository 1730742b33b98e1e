"""Problems, objectives, optimizers and results of pyPESTO."""
