site_name: sparsecert
site_description: Sparse PCA, best subsets and sparse recovery, with certificates
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - tables
  - toc
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            # The compat estimators inherit their signatures from scikit-learn.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            heading_level: 3
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Tutorials:
      - tutorial-pca.md
      - tutorial-recovery.md
      - examples.md
  - Guides:
      - choosing.md
      - certificates.md
      - checker.md
      - migrating.md
      - large-data.md
      - models.md
      - limits.md
      - glossary.md
  - Reference:
      - sparse-pca.md
      - subset.md
      - recovery.md
      - relatives.md
      - dictionaries.md
      - guarantees.md
      - cli.md
      - files.md
      - api.md
  - Mathematics and evidence:
      - search.md
      - subset-search.md
      - likelihood.md
      - regression.md
      - poster.md
      - benchmarks.md
  - Contributing:
      - architecture.md
