"""The runners for Go, JavaScript, TypeScript and JUnit XML, and the syntax that they read."""
