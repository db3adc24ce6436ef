"""The systems of Köpüklü et al. and Bhatnagar et al., as window packs. See docs/papers.md."""
