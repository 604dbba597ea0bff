"""The neural learners `fitted` and `td`, which train the paper's residual network with torch."""
