"""Ways to turn flights into a better policy, one file each."""
