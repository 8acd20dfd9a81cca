#!/usr/bin/env node
// The build makes two programs of main.ts. The verbs that only look have a single file, since loading chunks would take a third of their time.
import quickVerbs from './quick-verbs.json' with { type: 'json' };

const program = quickVerbs.includes(process.argv[2] ?? '') ? 'quick-commands' : 'commands';
await import(new URL(`${program}.js`, import.meta.url).href);
