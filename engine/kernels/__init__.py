"""How the code of one realization is compiled for a CPU's lanes or a GPU's threads."""
