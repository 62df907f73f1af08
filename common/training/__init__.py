"""The LightningModule, callbacks and run that all projects share."""
