// The manual's reference of fields, made from the JSON Schemas.
import type * as z from 'zod';
import { dnsLabel, duration, version } from '../../shared/contract/fields.ts';
import { code, generatedNotice, table } from './markdown.ts';
import { schemas } from './schemas.ts';

type Schema = z.core.JSONSchema.JSONSchema;

interface Field {
  path: string;
  schema: Schema;
  required: boolean;
}

interface Section {
  heading: string;
  name: keyof typeof schemas;
  /** Whether people write it. What Baton writes has no defaults. */
  isInput: boolean;
  introduction: string;
}

const introduction = `# Fields

Look up any field of Baton's files and messages here. [\`docs/schemas/\`](../schemas) has the same as JSON Schemas.

In a field's name, \`[]\` stands for each item of a list, and \`*\` for each key of a map. A nested field is required, or always present,
only where its parent is. Where a default is not a fixed value, the field's meaning gives it. Baton refuses a field that it does not know, and [Limits](limits.md#how-input-is-read) says how it reads the rest.

- A **name** is a DNS label: up to 63 lower-case letters, digits and inner hyphens.
- A **duration** is written as in Go, such as \`90s\` or \`1h30m\`, and may be up to \`336h\`.
- A **version** has three numbers, such as \`v1.37.3\`. You may spell it in any way that its makers publish, and Baton shows the release's tag.
- A time is in the form of RFC 3339, and Baton writes it in UTC.`;

const sections: Section[] = [
  {
    heading: 'Cluster file',
    name: 'cluster',
    isInput: true,
    introduction: `A cluster file is YAML or JSON, and [\`deploy/\`](../../deploy) has examples. \`baton apply\` changes \`labels\`, \`idle\`, \`windows\`,
\`reversible\`, \`backup\` and \`storeQuota\` in place, and other fields by a roll. It refuses to change a field that is fixed for life,
or the range of the Services' addresses.`,
  },
  {
    heading: 'Host config',
    name: 'host-config',
    isInput: true,
    introduction: `The optional file \`config.yaml\` in a host's state directory holds its settings. The services read it when they start, so restart
them after a change unless the field says otherwise.`,
  },
  {
    heading: 'Request',
    name: 'request',
    isInput: true,
    introduction: `A request asks for a roll. You [publish it](api.md#subjects) as JSON, or let \`baton roll\` do so. Whatever it leaves out of the cluster's
programs and settings stays as it is. A request whose fields contradict each other is refused at once.`,
  },
  {
    heading: 'Report',
    name: 'report',
    isInput: false,
    introduction: `Each operation ends in one report, and its [outcome](api.md#outcomes) says what serves. A field for a step that did not happen is absent.
Each item of \`legs\` has its own \`outcome\`, \`error\`, \`errorCode\` and \`doneAt\`, and the fields between \`takenId\` and \`legs\` in this table.`,
  },
  {
    heading: 'Event',
    name: 'event',
    isInput: false,
    introduction:
      'An operation publishes an event at each change of [phase](../start/concepts.md#phases), and to say why it waits.',
  },
  {
    heading: 'Status',
    name: 'status',
    isInput: false,
    introduction: `\`baton status NAME --json\` prints a cluster's status, with its [conditions](api.md#conditions). It adds \`silent\`, which has the \`name\` and \`host\` of
each service that does not answer. Without a name, the command prints \`clusters\` (a status for each), \`silent\`, \`services\` (each with \`name\`,
\`host\` and \`pid\`), \`hosts\` (a [host status](#host-status) for each) and \`stored\` (the \`stored\` entries of all hosts).`,
  },
  {
    heading: 'Host status',
    name: 'host-status',
    isInput: false,
    introduction: `\`baton status --json\` lists each host under \`hosts\`. The fields from \`install\` on come from the host's host-authority, so they are absent if
that service does not answer.`,
  },
  {
    heading: 'Fleet request',
    name: 'fleet-request',
    isInput: true,
    introduction:
      'A fleet request is the input of the [call](api.md#calls) `rollFleet`, which `baton fleet roll` makes.',
  },
  {
    heading: 'Fleet report',
    name: 'fleet-report',
    isInput: false,
    introduction:
      "A fleet roll's summary says how it stands. Once it has an `outcome`, the summary is the fleet roll's one report.",
  },
];

const itemsOf = ({ items }: Schema): Schema | undefined => (items ? (items as Schema) : undefined);

function valuesOf({ properties, additionalProperties }: Schema): Schema | undefined {
  return !properties && typeof additionalProperties === 'object' ? additionalProperties : undefined;
}

/** Every field of a schema, each followed by the fields within it. */
export function fieldsOf(schema: Schema, parent = ''): Field[] {
  const [items, values] = [itemsOf(schema), valuesOf(schema)];
  if (items) return fieldsOf(items, `${parent}[]`);
  if (values) return fieldsOf(values, `${parent}.*`);
  return Object.entries((schema.properties ?? {}) as Record<string, Schema>).flatMap(([name, each]) => {
    const path = parent ? `${parent}.${name}` : name;
    return [
      { path, schema: each, required: schema.required?.includes(name) ?? false },
      // An object with a title is one of Kubernetes's configs, whose fields are in Kubernetes's own reference.
      ...(each.title ? [] : fieldsOf(each, path)),
    ];
  });
}

/** The introduction explains these forms once. */
const shortTitles = new Map([
  [dnsLabel.meta()?.title, 'name'],
  [duration.meta()?.title, 'duration'],
  [version.meta()?.title, 'version'],
]);
const formats: Record<string, string> = { ipv4: 'IPv4 address', cidrv4: 'IPv4 range' };

function typeOf(schema: Schema): string {
  const { title, type, format = '', minimum, maximum } = schema;
  const [items, values] = [itemsOf(schema), valuesOf(schema)];
  if (title) return shortTitles.get(title) ?? title.replace(/^an? /, '');
  if (schema.enum) return schema.enum.map((each) => code(String(each))).join(', ');
  if (items) return `list${schema.maxItems ? ` (up to ${schema.maxItems})` : ''} of ${typeOf(items)}`;
  if (values) return `map of ${typeOf(values)}`;
  if (type === 'integer') return `integer, ${minimum} to ${maximum}`;
  return formats[format] ?? String(type);
}

function defaultOf({ default: value }: Schema): string {
  if (value === undefined) return '';
  const values = Array.isArray(value) ? value : typeof value === 'object' ? [] : [value];
  return values.map((each) => code(String(each))).join(', ');
}

function fieldTable(fields: Field[], isInput: boolean): string {
  return table(
    ['Field', 'Type', ...(isInput ? ['Required', 'Default'] : ['Always present']), 'Meaning'],
    fields.map(({ path, schema, required }) => [
      code(path),
      typeOf(schema),
      required ? 'yes' : 'no',
      ...(isInput ? [defaultOf(schema)] : []),
      schema.description ?? '',
    ]),
  );
}

function boundBlocks(bounds: Field[]): string[] {
  const rows = bounds.map(({ path, schema }) => {
    const [, meaning = '', readers = ''] = /^(.*) Read by: (.*)\.$/.exec(schema.description ?? '') ?? [];
    return [code(path), defaultOf(schema), readers, meaning];
  });
  return [
    '### Bounds',
    `Each bound is an optional duration. The scheduler and each host read the config of the machine where they run, so set a bound on
every machine that reads it. With \`--local\`, a command does the scheduler's work and reads the scheduler's bounds from the host's config.`,
    table(['Bound', 'Default', 'Read by', 'Meaning'], rows),
  ];
}

function blocksOf({ heading, name, isInput, introduction }: Section): string[] {
  // A leg repeats most of the report, so its fields are not listed again.
  const fields = fieldsOf(schemas[name]).filter(({ path }) => !path.startsWith('legs[]'));
  const bounds = fields.filter(({ path }) => path.startsWith('bounds.'));
  const others = fields.filter((field) => !bounds.includes(field));
  return [
    `## ${heading}`,
    introduction,
    fieldTable(others, isInput),
    ...(bounds.length > 0 ? boundBlocks(bounds) : []),
  ];
}

export function fieldsPage(): string {
  return `${[generatedNotice, introduction, ...sections.flatMap(blocksOf)].join('\n\n')}\n`;
}
