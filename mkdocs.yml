site_name: pypesto-identifiability
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Home: index.md
  - Using it:
      - Tutorial: tutorial.md
      - Reading a verdict: verdicts.md
      - Choosing a threshold: thresholds.md
      - Predictions and bands: predictions.md
      - From a verdict to a smaller model: reduction.md
      - Variants, comparison and reduction: variants.md
      - Planning experiments: planning.md
      - Joint regions: regions.md
      - Structural rank: rank.md
      - Checking the fit: checks.md
      - Counts and detection limits: noise.md
      - The report: report.md
      - Figures and tables for a paper: figures.md
      - PEtab input: petab.md
      - With pyPESTO: pypesto.md
      - Coming from commol: commol.md
      - Cores, clusters and resuming: engines.md
  - Reference:
      - Python: api.md
      - Command line: cli.md
      - Methods: methods.md
      - Benchmarks: benchmarks.md
      - Limits: limits.md
      - Limits on input: input-limits.md
      - Architecture: architecture.md
