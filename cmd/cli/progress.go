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

const (
	// quiet is how long work may take before a progress bar appears.
	quiet = 300 * time.Millisecond
	// In a log, the wait for each line is half the time so far, within these bounds.
	shortestWait, longestWait = 2 * time.Second, time.Minute
)

// A progress shows what a long command is doing: notices at once, and the stage as a bar on a terminal or as lines in a log.
type progress struct {
	mutex sync.Mutex
	out   *os.File
	began time.Time
	stage string
	timer *time.Timer
	bar   *progressbar.ProgressBar
}

func newProgress(out *os.File) *progress {
	p := &progress{out: out, began: time.Now(), stage: "working"}
	if term.IsTerminal(int(out.Fd())) {
		p.repeat(quiet, p.drawBar)
	} else {
		p.repeat(shortestWait, p.logLine)
	}
	return p
}

// repeat calls draw after the first wait, and then after each wait that it returns, until the progress is cleared.
func (p *progress) repeat(first time.Duration, draw func() time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.timer = time.AfterFunc(first, func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if p.timer != nil {
			p.timer.Reset(draw())
		}
	})
}

func (p *progress) drawBar() time.Duration {
	if p.bar == nil {
		p.bar = progressbar.NewOptions(-1, progressbar.OptionSetWriter(p.out), progressbar.OptionSpinnerType(9),
			progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	}
	p.bar.Describe(p.stage)
	_ = p.bar.Add(1) // a bar that cannot be drawn is no reason to stop
	return quiet / 3
}

func (p *progress) logLine() time.Duration {
	elapsed := time.Since(p.began)
	fmt.Fprintf(p.out, "progress: %v, %s\n", elapsed.Round(time.Second), p.stage)
	return min(max(elapsed/2, shortestWait), longestWait)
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
