"""The methods behind CertifiedRegressor. docs/certificates.md proves each one."""
