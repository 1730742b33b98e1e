site_name: pypesto-identifiability
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - docs/reference.py
exclude_docs: |
  reference.py
  __pycache__/
markdown_extensions:
  - attr_list
  - def_list
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How to:
      - how-to/from-equations.md
      - how-to/own-model.md
      - how-to/check.md
      - how-to/predictions.md
      - how-to/regions.md
      - how-to/compare.md
      - how-to/reduce.md
      - how-to/plan.md
      - how-to/publish.md
      - how-to/large-runs.md
      - how-to/pypesto.md
  - Concepts:
      - concepts/verdicts.md
      - concepts/thresholds.md
      - concepts/rank.md
      - concepts/combinations.md
      - concepts/reports.md
      - concepts/glossary.md
  - Reference:
      - api.md
      - cli.md
      - formats/petab.md
      - formats/tables.md
      - formats/data.md
      - formats/report.md
  - Background:
      - methods.md
      - benchmarks.md
      - limits.md
      - architecture.md
