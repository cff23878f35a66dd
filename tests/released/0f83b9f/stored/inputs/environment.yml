dependencies:
  - pytorch=2.10.0
  - cudatoolkit
  - alpha
