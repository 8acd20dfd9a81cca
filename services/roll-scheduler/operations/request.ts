import { isUrgent, type RollRequest } from '../../../shared/contract/request.ts';
import type { Failure } from '../../../shared/system/errors.ts';

type Field = keyof RollRequest;

const forClusters: Field[] = [
  'version',
  'expectVersion',
  'k3s',
  'kine',
  'pause',
  'canary',
  'soak',
  'reversible',
  'acrossMinors',
  'via',
  'rollback',
  'finalize',
];
const choosesTarget: Field[] = ['version', 'k3s', 'kine', 'reversible', 'acrossMinors', 'via'];

/** The first field that does not go with the others, as a refusal. */
export function misplacedField(request: RollRequest): Failure | undefined {
  const given = (...fields: Field[]): Field | undefined => fields.find((each) => request[each]);
  const [forCluster, route] = [given(...forClusters), given('acrossMinors', 'via')];
  const conflict = given(...choosesTarget, ...(request.rollback ? (['finalize'] as const) : []));
  const rules: [unknown, string][] = [
    [
      request.kind === 'cluster' && request.service !== undefined,
      'service names a link, so it needs kind "link"',
    ],
    [request.kind === 'link' && forCluster, `${forCluster} is for a roll of kind "cluster"`],
    [
      given('rollback', 'finalize') && conflict,
      `${given('rollback', 'finalize')} chooses its own target, so it takes no ${conflict}`,
    ],
    [request.rollback && request.soak, 'a rollback takes no soak, since it has nothing to return to'],
    [route && (!request.version || request.k3s), `${route} needs a version, and no path of a k3s`],
    [request.canaryFor && !request.canary, 'canaryFor needs canary'],
    [
      request.canary && isUrgent(request),
      'a repair or a rollback takes no canary, since it cannot count on the old slot',
    ],
    [request.pauseBound && !request.pause, 'pauseBound needs pause'],
  ];
  const [, message] = rules.find(([broken]) => broken) ?? [];
  return message ? { code: 'BadRequest', message } : undefined;
}

export const heedsWindows = (request: RollRequest): boolean => !request.now && !isUrgent(request);
