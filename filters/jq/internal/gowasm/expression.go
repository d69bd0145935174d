package gowasm

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"
)

func (c *coder) class(e ast.Expr) class { return classOf(c.info.TypeOf(e)) }

func (c *coder) expressions(list []ast.Expr) {
	for _, e := range list {
		c.expression(e)
	}
}

// expression leaves the value of e on the stack.
func (c *coder) expression(e ast.Expr) {
	if value := c.info.Types[e].Value; value != nil {
		c.code = number(c.code, c.class(e), c.bits(value, c.class(e)))
		return
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		c.expression(e.X)
	case *ast.Ident:
		c.access(e, opLocalGet, opGlobalGet)
	case *ast.UnaryExpr:
		c.unary(e)
	case *ast.BinaryExpr:
		c.binary(e.X, e.Op, e.Y)
	case *ast.CallExpr:
		c.call(e)
	case *ast.IndexExpr: // a byte of a string
		c.expression(e.X)
		c.emit(instructions["string.address"]...)
		c.converted(e.Index, signed32)
		c.emit(opI32Add, opI32Load8U, 0, 0)
	default:
		c.refuse(e)
	}
}

func (c *coder) bits(value constant.Value, kind class) uint64 {
	switch {
	case value.Kind() == constant.String:
		text := constant.StringVal(value)
		return uint64(c.address(text))<<32 | uint64(len(text))
	case value.Kind() == constant.Bool:
		return map[bool]uint64{true: 1}[constant.BoolVal(value)]
	case kind == float:
		f, _ := constant.Float64Val(value)
		return math.Float64bits(f)
	}
	if n, fits := constant.Int64Val(constant.ToInt(value)); fits {
		return uint64(n)
	}
	n, _ := constant.Uint64Val(constant.ToInt(value))
	return n
}

func (c *coder) converted(e ast.Expr, to class) {
	c.expression(e)
	if op := conversions[c.class(e)][to]; op != 0 {
		c.emit(op)
	}
}

func (c *coder) unary(e *ast.UnaryExpr) {
	switch kind := c.class(e); {
	case e.Op == token.NOT:
		c.expression(e.X)
		c.emit(opI32Eqz)
	case e.Op == token.SUB && kind == float:
		c.expression(e.X)
		c.emit(opF64Neg)
	case e.Op == token.SUB:
		c.code = zero(c.code, kind)
		c.expression(e.X)
		c.emit(operators[token.SUB][kind])
	default:
		c.refuse(e)
	}
}

func (c *coder) binary(left ast.Expr, op token.Token, right ast.Expr) {
	kind := c.class(left)
	c.expression(left)
	switch {
	case op == token.LAND:
		c.emit(opIf, typeI32)
		c.nested(right)
		c.emit(opElse, opI32Const, 0, opEnd)
	case op == token.LOR:
		c.emit(opIf, typeI32, opI32Const, 1, opElse)
		c.nested(right)
		c.emit(opEnd)
	case operators[op][kind] == 0 || c.info.TypeOf(left) == types.Typ[types.String]:
		c.refuse(op)
	default:
		c.converted(right, kind) // a shift's count may have another type
		c.emit(operators[op][kind])
	}
}

// nested compiles an expression inside a block that nothing branches to.
func (c *coder) nested(e ast.Expr) {
	c.blocks = append(c.blocks, &block{})
	c.expression(e)
	c.blocks = c.blocks[:len(c.blocks)-1]
}

// jumpIf branches if a condition has the outcome. No condition counts as true.
func (c *coder) jumpIf(outcome bool, condition ast.Expr, to *block) {
	switch e := ast.Unparen(condition).(type) {
	case nil:
		return
	case *ast.UnaryExpr:
		c.jumpIf(!outcome, e.X, to)
		return
	case *ast.BinaryExpr:
		if e.Op != token.LAND && e.Op != token.LOR {
			break
		}
		if decides := e.Op == token.LOR; decides == outcome {
			c.jumpIf(outcome, e.X, to)
			c.jumpIf(outcome, e.Y, to)
			return
		}
		c.within(opBlock, &block{}, func(past *block) {
			c.jumpIf(!outcome, e.X, past)
			c.jumpIf(outcome, e.Y, to)
		})
		return
	}
	c.expression(condition)
	if !outcome {
		c.emit(opI32Eqz)
	}
	c.branch(opBrIf, to)
}

func (c *coder) call(e *ast.CallExpr) {
	name, _ := e.Fun.(*ast.Ident)
	callee := c.declared[c.info.Uses[name]]
	switch {
	case c.info.Types[e.Fun].IsType():
		c.converted(e.Args[0], c.class(e))
	case callee != nil:
		c.expressions(e.Args)
		c.enter(callee)
	case name != nil && name.Name == "len":
		c.converted(e.Args[0], signed32)
	default:
		c.refuse(e)
	}
}

// enter calls a function whose arguments are on the stack.
func (c *coder) enter(callee *function) {
	if name, ok := callee.directive("instruction"); ok {
		if instructions[name] == nil {
			c.refuse(name)
		}
		c.emit(instructions[name]...)
		return
	}
	if _, imported := callee.directive("import"); imported || !callee.isInlined() {
		c.code = indexed(c.code, opCall, indexIn(&c.functions, callee))
		return
	}
	// wazero inlines nothing, and the sandbox charges fuel for each call.
	for _, parameter := range slices.Backward(slices.Collect(callee.signature().Params().Variables())) {
		c.code = indexed(c.code, opLocalSet, c.local(parameter))
	}
	caller := c.function
	c.function = callee
	for _, s := range callee.Body.List {
		if result, ok := s.(*ast.ReturnStmt); ok {
			c.expressions(result.Results)
		} else {
			c.statement(s, "")
		}
	}
	c.function = caller
}

// isInlined reports whether a function is one simple statement, or asks to be
// inlined. It must not call itself, nor return before its end.
func (f *function) isInlined() bool {
	_, asks := f.directive("inline")
	if asks || len(f.Body.List) != 1 {
		return asks
	}
	switch f.Body.List[0].(type) {
	case *ast.ReturnStmt, *ast.ExprStmt, *ast.AssignStmt:
		return true
	}
	return false
}
