"""The experiments of Duran et al. (2011) and Kamper et al. (2017)."""
