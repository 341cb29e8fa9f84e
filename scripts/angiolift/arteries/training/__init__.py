"""Training the naming network: traced graphs -> whole drawn heads -> what a mask shows of them."""
