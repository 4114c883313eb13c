"""One run of latent Dirichlet allocation."""
