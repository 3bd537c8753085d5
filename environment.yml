# quicksense with UHD, for recording from a USRP. In the clone:
#   conda env create -f environment.yml && conda activate quicksense
name: quicksense
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - uhd
  - pip
  - pip:
      - .
