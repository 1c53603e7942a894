# scripts/env mkdocs build    writes the manual to build/site; `serve` in place of `build` shows it.
site_name: rodfem
site_dir: build/site
strict: true
use_directory_urls: false  # so that it can be read from disk
hooks: [scripts/manual/hooks.py]
extra_css: [site.css]
validation: { anchors: warn, omitted_files: warn, unrecognized_links: warn }

theme:
  name: material
  font: false
  palette: { primary: teal, accent: deep orange }
  features: [navigation.sections, navigation.footer, content.code.copy]

# A page that is not listed here joins the how-tos.
nav:
  - index.md
  - Start: [install.md, tutorial.md, calibration.md, gallery.md]
  - How to:
      [geometry.md, dynamics.md, actuation.md, fields.md, contact.md, stokes.md, robots.md, continuum.md,
       statics.md, control.md, learning.md, gradients.md,
       data.md, results.md, pictures.md, fenicsx.md, pyelastica.md]
  - Reference: [scenarios.md, api/rodfem.md, api/odecore.md, validation.md, performance.md]
  - Theory: [theory.md, architecture.md]
  - odecore: [odecore/README.md, odecore/systems.md, odecore/simulation.md, odecore/control.md]

markdown_extensions:
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.details
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
