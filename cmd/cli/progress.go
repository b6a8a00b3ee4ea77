package cli

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"msd"
)

// quiet is how long work may take before a progress bar appears.
const quiet = 300 * time.Millisecond

// A progress shows what a long command is doing: notices always, and a bar on a terminal.
type progress struct {
	mutex sync.Mutex
	out   *os.File
	stage string
	timer *time.Timer
	bar   *progressbar.ProgressBar
}

func newProgress(out *os.File) *progress {
	p := &progress{out: out}
	if term.IsTerminal(int(out.Fd())) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.timer = time.AfterFunc(quiet, p.tick)
	}
	return p
}

func (p *progress) tick() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.timer == nil {
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(-1, progressbar.OptionSetWriter(p.out), progressbar.OptionSpinnerType(9),
			progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	}
	p.bar.Describe(p.stage)
	_ = p.bar.Add(1) // a bar that cannot be drawn is no reason to stop
	p.timer.Reset(quiet / 3)
}

func (p *progress) show(event msd.Event) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if event.Notice == "" {
		p.stage = event.Stage
		return
	}
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	fmt.Fprintln(p.out, "note:", event.Notice)
}

// clear removes the bar for good.
func (p *progress) clear() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.timer = nil
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
