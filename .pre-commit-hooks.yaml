- id: nbdoctor-lint
  name: nbdoctor lint
  description: Find device faults in notebooks, without running them
  entry: nbdoctor lint --strict
  language: python
  files: \.ipynb$
