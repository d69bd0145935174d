package meter

// A unit of fuel buys at most maxRun instructions, or 1<<bulkShift bytes or
// table entries of a bulk operation.
const (
	maxRun    = 1000
	bulkShift = 9
)

// coder rewrites function bodies.
type coder struct {
	*module
	check, bulkCheck []byte

	body   []byte // reused for each function's output
	frames []frame
	run    int // the most instructions since a check, on any path to here
}

// frame is an open block, loop, if or function.
type frame struct {
	run      int       // the longest run on the paths that join at its end
	dispatch *dispatch // set if it is such a loop
	blockOf  *dispatch // set if it is one of such a loop's blocks
}

func newCoder(m *module) *coder {
	fuel, length := m.globals, m.globals+1

	// fuel -= amount; if fuel < 0 { fuel = refuel() }
	charge := func(amount ...byte) []byte {
		code := append(appendIndexed(nil, opGlobalGet, fuel), amount...)
		code = appendIndexed(append(code, opI32Sub), opGlobalSet, fuel)
		code = append(appendIndexed(code, opGlobalGet, fuel), opI32Const, 0, opI32LtS, opIf, typeEmpty)
		code = appendIndexed(appendIndexed(code, opCall, m.imports), opGlobalSet, fuel)
		return append(code, opEnd)
	}

	// A bulk operation has its length on top of the stack.
	getLength := appendIndexed(nil, opGlobalGet, length)
	bulk := appendIndexed(nil, opGlobalSet, length)
	bulk = append(bulk, charge(append(getLength, opI32Const, bulkShift, opI32ShrU)...)...)
	return &coder{module: m, check: charge(opI32Const, 1), bulkCheck: append(bulk, getLength...)}
}

func (c *coder) function() {
	code := c.sized()
	section, following := c.out, c.rest
	c.out, c.rest = c.body[:0], code

	c.copy(c.locals)
	c.frames = append(c.frames[:0], frame{})
	c.insertCheck()
	for len(c.frames) > 0 && c.err == nil {
		c.instruction()
	}
	if c.more() {
		c.fail("a function goes on after its end")
	}

	c.body = c.out
	c.out, c.rest = appendSized(section, c.body), following
}

func (c *coder) locals() {
	var total uint64
	for range c.count() {
		total += uint64(c.u32())
		c.valueType()
	}
	if total > MaxLocals {
		c.fail("a function has %d locals; the limit is %d", total, MaxLocals)
	}
}

func (c *coder) insertCheck() {
	c.out = append(c.out, c.check...)
	c.run = 0
}

func (c *coder) instruction() {
	if c.run >= maxRun {
		c.insertCheck()
	}
	mark := c.rest
	op := c.byte()
	switch op {
	case opBlock, opLoop, opIf:
		c.skipBlockType()
		c.out = append(c.out, c.since(mark)...)
		c.open(op)
		return
	case opElse, opEnd:
		c.close(op)
		return
	case opBr, opBrIf, opBrTable:
		c.branch(op, mark)
	case opCall, opRefFunc:
		c.out = append(c.out, op)
		c.functionIndex()
	case opGlobalGet, opGlobalSet:
		c.out = append(c.out, op)
		c.globalIndex()
	case opMisc:
		c.misc(mark)
	case opI32Const:
		value := c.signed()
		c.out = append(c.out, c.since(mark)...)
		c.threadJump(value)
	default:
		c.skipOperands(op)
		c.out = append(c.out, c.since(mark)...)
	}
	c.run++
}

func (c *coder) open(op byte) {
	c.frames = append(c.frames, frame{run: c.run})
	if op == opLoop && !c.openDispatch() {
		c.insertCheck()
	}
}

func (c *coder) close(op byte) {
	c.out = append(c.out, op)
	top := &c.frames[len(c.frames)-1]
	c.run = max(c.run, top.run)
	if op == opElse {
		top.run = c.run
		return
	}
	if top.blockOf != nil {
		top.blockOf.ended++
	}
	c.frames = c.frames[:len(c.frames)-1]
}

func (c *coder) branch(op byte, mark []byte) {
	labels := uint32(1)
	if op == opBrTable {
		labels += c.count()
	}
	dispatches := false
	for range labels {
		dispatches = c.reach(c.u32()).dispatch != nil || dispatches
	}
	if dispatches {
		c.insertCheck()
	}
	c.out = append(c.out, c.since(mark)...)
	if op != opBrIf {
		c.run = 0 // what follows cannot be reached from here
	}
}

// reach notes a branch to a label, and returns the label's frame.
func (c *coder) reach(label uint32) *frame {
	if uint64(label) >= uint64(len(c.frames)) {
		c.fail("it branches to label %d, which does not exist", label)
		label = 0
	}
	target := &c.frames[len(c.frames)-1-int(label)]
	target.run = max(target.run, c.run)
	return target
}

func (c *coder) misc(mark []byte) {
	op := c.subOpcode()
	c.skipMiscOperands(op)
	switch op {
	case miscMemoryInit, miscMemoryCopy, miscMemoryFill, miscTableInit, miscTableCopy, miscTableFill:
		c.out = append(c.out, c.bulkCheck...)
	}
	c.out = append(c.out, c.since(mark)...)
}
