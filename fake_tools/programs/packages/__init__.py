"""Package managers and DKMS. `transaction` decides what happens, and each tool reports it."""
