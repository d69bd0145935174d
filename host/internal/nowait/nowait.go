// Package nowait reads and writes sockets without telling Go's scheduler. The
// sockets never block, but a write takes long enough for the scheduler to think
// so, and to hand the processor to another thread and back for nothing.
// Under load it also has calls take turns at each step.
// It imports nothing of the project.
package nowait
