package stdio

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func ownGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// signalGroup ends the tree at the first asking, while its root is there to find it by.
func signalGroup(leader *os.Process, force bool) {
	if force {
		_ = leader.Kill() // fails when it has ended
		return
	}
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run() // as above
}
