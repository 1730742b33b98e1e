site_name: pypesto-identifiability
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Home: index.md
  - Starting:
      - Tutorial: tutorial.md
      - Recipes: recipes.md
  - Analysing:
      - Reading a verdict: verdicts.md
      - Checking the fit: checks.md
      - Choosing a threshold: thresholds.md
      - Predictions and bands: predictions.md
      - Joint regions: regions.md
      - Structural rank: rank.md
  - Reducing and planning:
      - From a verdict to a smaller model: reduction.md
      - Variants, comparison and reduction: variants.md
      - Planning experiments: planning.md
  - Output:
      - The report: report.md
      - Figures and tables for a paper: figures.md
  - Your own problem:
      - PEtab input: petab.md
      - Counts and detection limits: noise.md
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
