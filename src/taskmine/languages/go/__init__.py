"""Go: modules, and `go test -json`."""
