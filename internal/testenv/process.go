package testenv

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

// Process is a program that a test can stop and start again. It ends with the test.
type Process struct {
	t       testing.TB
	command func() *exec.Cmd
	ready   func() error

	cmd    *exec.Cmd
	exited chan struct{}
	output lockedBuffer
}

// NewProcess returns a process that is not yet started. Ready reports why it
// cannot be used yet.
func NewProcess(t testing.TB, command func() *exec.Cmd, ready func() error) *Process {
	p := &Process{t: t, command: command, ready: ready}
	t.Cleanup(func() {
		if p.cmd == nil {
			return
		}
		p.Kill()
		if output := p.Output(); t.Failed() {
			t.Logf("output of %s:\n%s", p.cmd.Path, output[max(len(output)-8000, 0):])
		}
	})
	return p
}

// Start returns once the process is ready.
func (p *Process) Start() {
	p.t.Helper()
	cmd, exited := p.command(), make(chan struct{})
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Stop reads the exit code
		close(exited)
	}()
	Eventually(p.t, func() error {
		select {
		case <-exited:
			p.t.Fatalf("%s ended as it started", cmd.Path)
		default:
		}
		return p.ready()
	})
}

// Kill is kill -9, of the process and its children.
func (p *Process) Kill() {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // it may just have ended
		<-p.exited
	}
}

// Signal sends a signal, and does not wait.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

// Stop sends SIGINT, and gives the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(os.Interrupt)
	return p.Wait()
}

// Wait gives the exit code, once there is one.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// PID is the id of the latest start.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Megabytes reads VmRSS, the memory in use, or VmHWM, its peak.
func (p *Process) Megabytes(field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		p.t.Skip("memory is measured on Linux only")
	}
	kib, _ := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	return kib * 1024 / 1e6
}

// Output is all that the process has printed, over every start.
func (p *Process) Output() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return p.output.buffer.String()
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}
