site_name: mbtool
site_description: Bayesian few-shot learning from the command line
site_dir: build/site

theme:
  name: material
  font: false  # the pages fetch nothing from the network
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [style.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            heading_level: 3
            members_order: source
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

# Only what a code host renders too, so that the pages also read well as plain Markdown.
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Start here:
      - Install mbtool: how-to/install.md
      - Sort your own images: tutorials/your-own-images.md
      - Find and count defects: tutorials/find-defects.md
      - Run your first experiment: tutorials/first-experiment.md
  - Your own images:
      - From a folder to done: job.md
      - Predicting: predict.md
      - Labelling: labelling.md
      - Sorting into folders: sorting.md
      - Checking and accepting: checking.md
      - Starting from names: names.md
      - Tuning the encoder: tuning.md
      - Tables, groups and notebooks: tables.md
      - Inspecting parts: inspection.md
      - Finding what is rare: rare.md
      - Classify a detector's boxes: how-to/boxes.md
      - Shipping a classifier: shipping.md
      - Export a classifier: how-to/export.md
      - Use it with scikit-learn: how-to/scikit-learn.md
      - Python API: python-api.md
      - Results on your own images: own-results.md
  - Research:
      - Methods: methods.md
      - Compare runs and reproduce papers: experiments.md
      - Train on your own data: how-to/own-data.md
      - Use another network: how-to/backbones.md
      - Score any model: how-to/other-models.md
      - Use GPUs and several machines: how-to/gpus.md
      - Add a method: adding-a-method.md
      - Results of the methods: results.md
      - Performance: performance.md
  - Reference:
      - Commands: commands.md
      - How commands behave: behaviour.md
      - Image files: images.md
      - Encoders: encoders.md
      - Data sets: data.md
      - Settings: settings.md
      - File formats: formats.md
      - Glossary: glossary.md
      - Architecture: architecture.md
