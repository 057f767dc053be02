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
  - Tutorials:
      - Sort your own images: tutorials/your-own-images.md
      - Find and count defects: tutorials/find-defects.md
      - Run your first experiment: tutorials/first-experiment.md
  - How-to:
      - Install mbtool: how-to/install.md
      - Train on your own data: how-to/own-data.md
      - Compare runs and reproduce papers: experiments.md
      - Use another network: how-to/backbones.md
      - Score any model: how-to/other-models.md
      - Watch and search: how-to/watch-and-search.md
      - Use GPUs and several machines: how-to/gpus.md
      - Classify a detector's boxes: how-to/boxes.md
      - Export a classifier: how-to/export.md
      - Add a method: adding-a-method.md
  - Reference:
      - Commands: commands.md
      - The predict command: predict.md
      - Labelling and sorting: labelling.md
      - Checking and accepting: checking.md
      - Finding what is rare: rare.md
      - Shipping a classifier: shipping.md
      - Settings: settings.md
      - Data sets: data.md
      - File formats: formats.md
      - Python API: python-api.md
      - Glossary: glossary.md
  - Explanation:
      - Methods: methods.md
      - Results: results.md
      - Results on your own images: own-results.md
      - Performance: performance.md
      - Architecture: architecture.md
