// This file lets machine.go declare functions without a body.
