name: topyfic_lib
channels:
  - conda-forge
dependencies:
  - python=3.14
  - make
  - pip
  - pip:
      - --requirement requirements.lock
      - --editable .
