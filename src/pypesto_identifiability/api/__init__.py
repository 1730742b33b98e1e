"""The public functions. Each takes the same path, which `analyze.py` shows in full:

1. `context.make_context` checks the arguments and reads the problem. The context never changes.
2. `run.start_run` starts the workers, and opens the checkpoint.
3. `fit.find_fit` finds the fit, and the test that is measured from it.
4. The function computes with `core`, and returns a result with `result_fields.common_fields`.
"""
