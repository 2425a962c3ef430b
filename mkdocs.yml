site_name: shrinkage
site_description: Exact, fast regularised linear regression.
use_directory_urls: false
exclude_docs: images/*.py
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - choosing.md
  - families.md
  - survival-and-robust.md
  - penalties.md
  - additive.md
  - tuning.md
  - how-sure.md
  - papers.md
  - tables-and-models.md
  - formulas.md
  - files.md
  - command-line.md
  - reports.md
  - evaluating.md
  - in-use.md
  - coming-from.md
  - scale.md
  - accuracy.md
  - performance.md
  - limits.md
  - reference.md
  - architecture.md
  - extending.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false
            members_order: source
