#!/usr/bin/env node
// The build makes two programs of main.ts. The verbs that only look have a single file, since loading chunks would take a third of their time.
import { preferMemoryToSpeed } from '../shared/system/heap.ts';
import quickVerbs from './quick-verbs.json' with { type: 'json' };

// This comes before a service's code is loaded. Optimising the loader would cost 2 MB for as long as the service runs.
if (process.argv[2] === 'service') preferMemoryToSpeed();

const program = quickVerbs.includes(process.argv[2] ?? '') ? 'quick-commands' : 'commands';
await import(new URL(`${program}.js`, import.meta.url).href);
