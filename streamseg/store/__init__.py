"""What lies on the disk: tile stores, checkpoints, receipts, and the publishing of outputs."""
