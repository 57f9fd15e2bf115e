package model

import (
	"math/big"
	"slices"
)

func (r *reader) field(v value) *Field {
	h, name := find(r.headers, "header", v.at(0).text()), v.at(1).text()
	if name == "$valid$" {
		return &Field{Name: name, Header: h, Var: h.Valid, Width: 1}
	}
	return h.Fields[fieldIndex(h, name)]
}

func fieldIndex(h *Header, name string) int {
	i := slices.IndexFunc(h.Fields, func(f *Field) bool { return f.Name == name })
	if i < 0 {
		Refuse("there is no field %s.%s", h.Name, name)
	}
	return i
}

// member returns the stack that v names first, and the position in its unions of the member that it names second.
func (r *reader) member(v value) (*Stack, int) {
	s := find(r.stacks, "stack", v.at(0).text())
	i := slices.Index(r.unionMembers[s], v.at(1).text())
	if i < 0 || len(s.Elements) == 0 || i >= len(s.Elements[0]) {
		Refuse("the unions of %s have no member %s", v.at(0).text(), v.at(1).text())
	}
	return s, i
}

// lastField returns the expression stack.last.member.name.
func lastField(s *Stack, member int, name string) *Expr {
	if len(s.Elements) == 0 || member >= len(s.Elements[0]) {
		Refuse("an empty stack has no field %s", name)
	}
	stack := &Expr{Op: "stack", Stack: s}
	last := &Expr{Op: "dereference_stack", Left: stack, Right: &Expr{Op: "last_stack_index", Right: stack}}
	header := &Expr{Op: "access_union_header", Left: last, Index: member}
	if name == "$valid$" {
		return &Expr{Op: "valid", Right: header}
	}
	i := fieldIndex(s.Elements[0][member], name)
	return &Expr{Op: "access_field", Left: header, Index: i, Width: s.Elements[0][member].Fields[i].Width}
}

func (r *reader) optional(v value) *Expr {
	if v.null() {
		return nil
	}
	return r.expr(v)
}

func (r *reader) expr(typed value) *Expr {
	if !typed.get("op").null() {
		return r.operation(typed)
	}
	kind, v := typed.str("type"), typed.get("value")
	switch kind {
	case "expression":
		return r.expr(v)
	case "field":
		return &Expr{Op: kind, Field: r.field(v)}
	case "hexstr":
		return &Expr{Op: kind, Number: v.hex()}
	case "bool":
		if as[bool](v, "true or false") {
			return &Expr{Op: "hexstr", Number: big.NewInt(1)}
		}
		return &Expr{Op: "hexstr", Number: big.NewInt(0)}
	case "runtime_data", "local":
		return &Expr{Op: "parameter", Index: v.whole()}
	case "lookahead":
		return &Expr{Op: kind, Index: v.at(0).upTo(1 << 20), Width: v.at(1).upTo(MaxWidth)}
	case "header", "regular":
		if union, ok := r.unions[v.text()]; ok {
			return &Expr{Op: "header", Headers: union}
		}
		return &Expr{Op: "header", Headers: []*Header{find(r.headers, "header", v.text())}}
	case "header_union":
		return &Expr{Op: "header", Headers: find(r.unions, "union", v.text())}
	case "header_stack", "header_union_stack", "stack":
		return &Expr{Op: "stack", Stack: find(r.stacks, "stack", v.text())}
	case "union_stack":
		s, i := r.member(v)
		return &Expr{Op: "stack", Stack: s, Index: i}
	case "stack_field":
		return lastField(find(r.stacks, "stack", v.at(0).text()), 0, v.at(1).text())
	case "union_stack_field":
		s, i := r.member(v)
		return lastField(s, i, v.at(2).text())
	case "register_array", "counter_array", "meter_array":
		return &Expr{Op: kind, Array: find(r.arrays, "array", kind+" "+v.text())}
	case "calculation":
		return &Expr{Op: kind, Calculation: find(r.calculations, kind, v.text())}
	case "string", "parameters_vector":
		return &Expr{Op: kind}
	}
	Refuse("operands of type %q are not supported", kind)
	return nil
}

func (r *reader) operation(v value) *Expr {
	e := &Expr{Op: v.str("op"), Left: r.optional(v.get("left")), Cond: r.optional(v.get("cond"))}
	switch e.Op {
	case "access_field", "access_union_header":
		e.Index = v.get("right").whole()
		return e
	case "dereference_header_stack", "dereference_union_stack":
		e.Op = "dereference_stack"
	}
	e.Right = r.expr(v.get("right"))
	return e
}

func (r *reader) primitive(v value) *Primitive {
	p := &Primitive{Op: v.str("op"), Source: v.source()}
	for _, arg := range v.each("parameters") {
		p.Args = append(p.Args, r.expr(arg))
	}
	return p
}

func (r *reader) readAction(name string, v value) {
	a := &Action{Name: name}
	for _, p := range v.each("runtime_data") {
		a.Params = append(a.Params, Param{p.str("name"), p.get("bitwidth").upTo(MaxWidth)})
	}
	for _, p := range v.each("primitives") {
		a.Body = append(a.Body, r.primitive(p))
	}
	declare(r.actions, "action", v.get("id").whole(), a)
}
