// `npm run schemas` writes every generated file of the manual.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { commandsPage } from './commands.ts';
import { fieldsPage } from './fields.ts';
import { documents } from './schemas.ts';

rmSync('docs/schemas', { recursive: true, force: true });
mkdirSync('docs/schemas');
for (const [name, text] of Object.entries(documents)) writeFileSync(`docs/schemas/${name}`, text);
writeFileSync('docs/reference/commands.md', commandsPage());
writeFileSync('docs/reference/fields.md', fieldsPage());
