import type { Route } from "../plan/steps.ts";
import type { Router } from "./router.ts";
import { serviceSelector } from "./service-selector.ts";

export const ROUTERS: Readonly<Record<Route["router"], Router>> = { "service-selector": serviceSelector };
