from angiolift.label.app import VesselApp  # noqa: F401
