"""Which figures each task has. They are drawn from what its folder stores."""
