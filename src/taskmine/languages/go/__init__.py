"""Support for Go: environments from its modules, and tests by `go test -json`."""
