package gowasm

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// coder compiles one function's body.
type coder struct {
	*module
	*function // whose source is being read, which changes while a call is inlined
	outermost *function
	code      []byte
	locals    map[types.Object]int
	kinds     []byte   // the value type of each local
	blocks    []*block // those that are open, innermost last
}

// block is where a branch goes: past the end of a block, or to the top of a loop.
type block struct {
	target token.Token // BREAK or CONTINUE, if such a statement may go here
	label  string
}

func (m *module) compile(f *function) []byte {
	c := &coder{module: m, function: f, outermost: f, locals: map[types.Object]int{}}
	for parameter := range f.signature().Params().Variables() {
		c.local(parameter)
	}
	parameters := len(c.kinds)
	c.statements(f.Body.List)
	if f.signature().Results().Len() > 0 {
		c.emit(opUnreachable)
	}
	head := unsigned(nil, len(c.kinds)-parameters)
	for _, kind := range c.kinds[parameters:] {
		head = append(head, 1, kind)
	}
	return slices.Concat(head, c.code, []byte{opEnd})
}

func (c *coder) emit(code ...byte) { c.code = append(c.code, code...) }

func (c *coder) refuse(what any) { c.err = cmp.Or(c.err, unsupported(c.function, what)) }

func (c *coder) temporary(kind class) int {
	c.kinds = append(c.kinds, kind.valueType())
	return len(c.kinds) - 1
}

func (c *coder) local(v types.Object) int {
	if _, ok := c.locals[v]; !ok {
		c.locals[v] = c.temporary(classOf(v.Type()))
	}
	return c.locals[v]
}

// access reads or writes a variable, with the instruction for where it is kept.
func (c *coder) access(name ast.Expr, ifLocal, ifGlobal byte) {
	identifier, ok := name.(*ast.Ident)
	if !ok {
		c.refuse(name)
		return
	}
	if v := c.info.ObjectOf(identifier); v.Parent() == v.Pkg().Scope() {
		c.code = indexed(c.code, ifGlobal, dataEndGlobal+1+indexIn(&c.globals, v))
	} else {
		c.code = indexed(c.code, ifLocal, c.local(v))
	}
}

func (c *coder) set(name ast.Expr) { c.access(name, opLocalSet, opGlobalSet) }

// within compiles body inside a block or a loop.
func (c *coder) within(op byte, b *block, body func(*block)) {
	c.emit(op, typeEmpty)
	c.blocks = append(c.blocks, b)
	body(b)
	c.blocks = c.blocks[:len(c.blocks)-1]
	c.emit(opEnd)
}

func (c *coder) branch(op byte, to *block) {
	c.code = indexed(c.code, op, len(c.blocks)-1-slices.Index(c.blocks, to))
}

func (c *coder) statements(list []ast.Stmt) {
	for _, s := range list {
		c.statement(s, "")
	}
}

func (c *coder) statement(s ast.Stmt, label string) {
	switch s := s.(type) {
	case nil, *ast.EmptyStmt:
	case *ast.BlockStmt:
		c.statements(s.List)
	case *ast.LabeledStmt:
		c.statement(s.Stmt, s.Label.Name)
	case *ast.ExprStmt:
		c.expression(s.X)
		if !c.info.Types[s.X].IsVoid() {
			c.emit(opDrop)
		}
	case *ast.DeclStmt:
		c.declaration(s.Decl.(*ast.GenDecl))
	case *ast.AssignStmt:
		c.assignment(s)
	case *ast.IncDecStmt:
		c.step(s.X, map[token.Token]token.Token{token.INC: token.ADD, token.DEC: token.SUB}[s.Tok])
	case *ast.ReturnStmt:
		if c.function != c.outermost {
			c.refuse(s)
		}
		c.expressions(s.Results)
		c.emit(opReturn)
	case *ast.BranchStmt:
		c.leave(s)
	case *ast.IfStmt:
		c.conditional(s)
	case *ast.SwitchStmt:
		c.choice(s, label)
	case *ast.ForStmt:
		c.statement(s.Init, "")
		c.loop(label, s.Body, func(done *block) { c.jumpIf(false, s.Cond, done) }, func() { c.statement(s.Post, "") })
	case *ast.RangeStmt:
		c.count(s, label)
	default:
		c.refuse(s)
	}
}

func (c *coder) declaration(d *ast.GenDecl) {
	if d.Tok != token.VAR {
		return
	}
	for _, spec := range d.Specs {
		spec := spec.(*ast.ValueSpec)
		for i, name := range spec.Names {
			if spec.Values == nil {
				c.code = zero(c.code, c.class(name))
			} else {
				c.expression(spec.Values[i])
			}
			c.set(name)
		}
	}
}

func (c *coder) assignment(s *ast.AssignStmt) {
	if s.Tok != token.ASSIGN && s.Tok != token.DEFINE {
		c.binary(s.Lhs[0], s.Tok-token.ADD_ASSIGN+token.ADD, s.Rhs[0])
	} else {
		c.expressions(s.Rhs)
	}
	for _, name := range slices.Backward(s.Lhs) {
		c.set(name)
	}
}

// step adds or subtracts one.
func (c *coder) step(name ast.Expr, op token.Token) {
	c.expression(name)
	c.code = append(number(c.code, c.class(name), 1), operators[op][c.class(name)])
	c.set(name)
}

func (c *coder) leave(s *ast.BranchStmt) {
	for _, b := range slices.Backward(c.blocks) {
		if b.target == s.Tok && (s.Label == nil || s.Label.Name == b.label) {
			c.branch(opBr, b)
			return
		}
	}
	c.refuse(s)
}

func (c *coder) conditional(s *ast.IfStmt) {
	c.statement(s.Init, "")
	c.within(opBlock, &block{}, func(done *block) {
		c.within(opBlock, &block{}, func(otherwise *block) {
			c.jumpIf(false, s.Cond, otherwise)
			c.statements(s.Body.List)
			if s.Else != nil {
				c.branch(opBr, done)
			}
		})
		c.statement(s.Else, "")
	})
}

// choice compiles a switch as a chain of tests, so the likely cases belong first.
func (c *coder) choice(s *ast.SwitchStmt, label string) {
	c.statement(s.Init, "")
	test := func(e ast.Expr, outcome bool, to *block) { c.jumpIf(outcome, e, to) }
	if s.Tag != nil {
		kind := c.class(s.Tag)
		tag := c.temporary(kind)
		c.expression(s.Tag)
		c.code = indexed(c.code, opLocalSet, tag)
		test = func(e ast.Expr, outcome bool, to *block) {
			c.code = indexed(c.code, opLocalGet, tag)
			c.expression(e)
			c.emit(operators[map[bool]token.Token{true: token.EQL, false: token.NEQ}[outcome]][kind])
			c.branch(opBrIf, to)
		}
	}
	c.within(opBlock, &block{token.BREAK, label}, func(done *block) {
		var otherwise []ast.Stmt
		for _, clause := range s.Body.List {
			clause := clause.(*ast.CaseClause)
			last := len(clause.List) - 1
			if last < 0 {
				otherwise = clause.Body
				continue
			}
			c.within(opBlock, &block{}, func(next *block) {
				c.within(opBlock, &block{}, func(matched *block) {
					for _, e := range clause.List[:last] {
						test(e, true, matched)
					}
					test(clause.List[last], false, next)
				})
				c.statements(clause.Body)
				c.branch(opBr, done)
			})
		}
		c.statements(otherwise)
	})
}

func (c *coder) loop(label string, body *ast.BlockStmt, leaveIfDone func(*block), advance func()) {
	c.within(opBlock, &block{token.BREAK, label}, func(done *block) {
		c.within(opLoop, &block{}, func(top *block) {
			leaveIfDone(done)
			c.within(opBlock, &block{token.CONTINUE, label}, func(*block) { c.statements(body.List) })
			advance()
			c.branch(opBr, top)
		})
	})
}

// count compiles `for i := range n`.
func (c *coder) count(s *ast.RangeStmt, label string) {
	if c.class(s.X) != signed32 {
		c.refuse(s)
	}
	i, n := c.temporary(signed32), c.temporary(signed32)
	c.expression(s.X)
	c.code = indexed(zero(indexed(c.code, opLocalSet, n), signed32), opLocalSet, i)
	c.loop(label, s.Body, func(done *block) {
		c.code = append(indexed(indexed(c.code, opLocalGet, i), opLocalGet, n), operators[token.GEQ][signed32])
		c.branch(opBrIf, done)
		if s.Key != nil {
			c.code = indexed(c.code, opLocalGet, i)
			c.set(s.Key)
		}
	}, func() {
		c.code = indexed(append(indexed(c.code, opLocalGet, i), opI32Const, 1, opI32Add), opLocalSet, i)
	})
}
