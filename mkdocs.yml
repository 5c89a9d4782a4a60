site_name: skneuro
theme:
  name: material
  font: false
nav:
  - Getting started: index.md
  - Your own cohort: own-cohort.md
  - Models:
      - The recommended classifier: classifier.md
      - Connectomes and the multi-kernel SVM: connectome-mkl.md
      - Population graph networks: multibranch-gcn.md
      - The radiomics GCN: radiomics-gcn.md
      - Super-resolution and fusion: cross-srgan.md
  - Stages:
      - Radiomics: radiomics.md
      - fMRI summaries: summaries.md
      - Sites and confounds: harmonisation.md
      - Manifold fusion: manifold-fusion.md
  - Results:
      - Honest evaluation: evaluation.md
      - Inspection and plots: inspection.md
      - ABIDE: abide.md
      - Performance: performance.md
      - Every interface: interfaces.md
  - In practice:
      - Scaling out: scaling.md
      - Saved models: saved-models.md
      - Limits: limits.md
      - From pyradiomics and nilearn: migration.md
  - API reference: api.md
  - Contributing: contributing.md
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            show_root_heading: true
            show_source: false
            show_bases: false
            heading_level: 3
