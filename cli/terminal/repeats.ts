import type { Command } from 'commander';
import { BatonError } from '../../shared/system/errors.ts';

/** Of a flag that takes one value, Commander keeps the last and drops the others in silence. This refuses instead. */
export function refuseRepeats(command: Command): void {
  const given = new Map<string, string>();
  for (const option of command.options.filter(({ variadic, parseArg }) => !variadic && !parseArg)) {
    command.on(`option:${option.name()}`, (value?: string) => {
      // `--x` and `--no-x` set one attribute.
      const [attribute, said] = [option.attributeName(), `${option.long} ${value}`];
      if ((given.get(attribute) ?? said) !== said)
        throw new BatonError(
          'BadRequest',
          `${option.long} is given twice, with different values: give it once`,
        );
      given.set(attribute, said);
    });
  }
}
