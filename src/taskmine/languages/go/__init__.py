"""Support for Go: installing a project's Go version and modules, and running its tests with `go test -json`."""
