package jq

import (
	"encoding/json"
	"sync"

	evaluator "github.com/sluice/sluice/filters/jq"
	"github.com/sluice/sluice/filters/jq/prune"
	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/sandbox"
)

// warmMemory is the memory in sandboxes below which a program's is started at
// load. Beyond it they start on their first call, so that many routes load fast.
const warmMemory = 16 << 20

// program is an operator's program.
type program struct {
	job      evaluator.Job
	compiled *evaluator.Program
	plan     prune.Plan
}

// compile returns nil if there is no program, or after reporting a mistake in it.
func compile(setup *plugin.Setup, field string, source config.Text, output OutputOptions) *program {
	if source.Value == "" {
		return nil
	}
	job := evaluator.Job{Source: source.Value, Options: output.options()}
	compiled, err := evaluator.Compile(job.Source, job.Options)
	if err != nil {
		setup.Invalid(source.Pos, "%s does not compile: %v", field, err)
		return nil
	}
	return &program{job: job, compiled: compiled, plan: prune.For(job.Source, job.Options)}
}

// work is the buffers of one run, and what the guest sees of it.
type work struct {
	job, tape, out []byte
}

var works = sync.Pool{New: func() any { return new(work) }}

// runner returns the function that makes a work's output from its tape on a route.
func (p *program) runner(setup *plugin.Setup, cfg *Config, route *plugin.Route) func(*work) error {
	limits := cfg.limits()
	if !cfg.Sandbox {
		return func(w *work) (err error) {
			w.out, err = p.compiled.Run(w.out[:0], w.tape, limits.Timeout)
			return err
		}
	}
	type key struct {
		route  string
		job    evaluator.Job
		limits Limits
	}
	g := plugin.Shared(setup.Load, key{route.ID, p.job, limits}, func() (*guest, func()) {
		g := &guest{job: &p.job, limits: limits}
		return g, g.close
	})
	setup.OnStart(func() error {
		if sandbox.MemoryInUse() > warmMemory {
			return nil
		}
		_, err := g.start()
		return err
	})
	return g.run
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // strings, numbers and bools
	return text
}

type hasBody interface {
	Body() []byte
	SetBody([]byte)
}

// replaceBody leaves an empty body empty, as that of a 204 or a HEAD must be.
func (p *program) replaceBody(message hasBody, run func(*work) error) (err error) {
	body := message.Body()
	if len(body) == 0 {
		return nil
	}
	w := works.Get().(*work)
	defer works.Put(w)
	if w.tape, err = p.plan.Pack(w.tape[:0], body); err != nil {
		return err
	}
	if err = run(w); err == nil {
		message.SetBody(w.out)
	}
	return err
}
