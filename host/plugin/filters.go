package plugin

// toolFilter names the stage of a tool's own filter.
const toolFilter = "tool jq"

// FilterRequest runs the request filters on an exchange: the tool's own, and
// then the routes', which have the last word.
func (c *Call) FilterRequest(ex *Exchange) error {
	ex.phase = RequestFilter
	if ex.Filter != nil && ex.Filter.FilterRequest != nil {
		if err := c.RunFilter(toolFilter, ex, ex.Filter.FilterRequest); err != nil {
			return err
		}
	}
	return c.runFilters(ex, func(hooks *Hooks) filter { return hooks.FilterRequest })
}

// FilterResponse runs the response filters on an exchange: the routes', and
// then the tool's own, which so cannot bring back what a route hides.
func (c *Call) FilterResponse(ex *Exchange) error {
	ex.phase = ResponseFilter
	err := c.runFilters(ex, func(hooks *Hooks) filter { return hooks.FilterResponse })
	if err == nil && ex.Filter != nil && ex.Filter.FilterResponse != nil {
		return c.RunFilter(toolFilter, ex, ex.Filter.FilterResponse)
	}
	return err
}

// CountResponseFilters returns how many filters would run on a reply with the exchange's header.
func (c *Call) CountResponseFilters(ex *Exchange) (count int) {
	note := func(hooks *Hooks) filter {
		if hooks.FilterResponse != nil && (hooks.NeedsBody == nil || hooks.NeedsBody(ex)) {
			count++
		}
		return nil
	}
	_ = c.runFilters(ex, note) // it runs none
	if ex.Filter != nil {
		note(ex.Filter)
	}
	return count
}

type filter = func(*Call, *Exchange) error

// runFilters runs those of the exchange's route, and then those of the listener's.
func (c *Call) runFilters(ex *Exchange, phase func(*Hooks) filter) error {
	for _, slot := range ex.Route.slots {
		if instance := slot.pick(c); instance != nil && phase(&instance.Hooks) != nil {
			if err := c.runHook(instance, ex, phase(&instance.Hooks)); err != nil {
				return err
			}
		}
	}
	if c.Route == ex.Route {
		return nil
	}
	for _, slot := range c.Route.slots {
		instance := slot.pick(c)
		if instance == nil || phase(&instance.Hooks) == nil {
			continue
		}
		// One whose scope takes in the tool's route has just run, or is overridden there.
		scope := instance.Config
		if scope.Route == nil && (scope.Service == nil || scope.Service == ex.Route.Service) && c.instanceOn(ex.Route, instance.Kind) != nil {
			continue
		}
		if err := c.runHook(instance, ex, phase(&instance.Hooks)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Call) runHook(instance *Instance, ex *Exchange, run filter) error {
	if instance.Chains {
		return run(c, ex)
	}
	return c.RunFilter(instance.Kind.Name, ex, run)
}
