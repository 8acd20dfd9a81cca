// The part of systemd.ts that runs inside the test host.
import { writeFileSync } from 'node:fs';
import { staged } from './stage.ts';

const [group, rounds, rowsFile] = process.argv.slice(2);
const { run } = await import(`./groups/${group}.ts`);
const rows = await staged((stage) => run(stage, { rounds: Number(rounds) }), 'systemd');
writeFileSync(rowsFile, JSON.stringify(rows));
process.exit();
