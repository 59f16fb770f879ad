// Runs before each file of unit tests. Files share a process, so what one has faked is put back for the next.
import { afterAll, vi } from "vitest";

afterAll(() => void vi.useRealTimers().unstubAllEnvs().unstubAllGlobals());
