import { type App, Duration, Stack } from 'aws-cdk-lib';
import { readContext } from './context.js';
import { exampleResources } from './example.js';
import { existingResources } from './existing.js';
import { Tailrace } from './tailrace.js';

/** The stack for the resources that the app's context names or, when it names none, for the example. */
export function addStack(app: App): Stack {
  const {
    stackName = 'Tailrace',
    mappings,
    mappingsPath,
    glue,
    lagAlarmMinutes,
    ...resources
  } = readContext(app.node.tryGetContext('tailrace'));
  const stack = new Stack(app, stackName, {
    description: 'Tailrace: change-data export to Aurora and Parquet',
  });
  const props =
    Object.keys(resources).length > 0 ? existingResources(stack, resources) : exampleResources(stack);
  const lagAlarmThreshold = lagAlarmMinutes === undefined ? undefined : Duration.minutes(lagAlarmMinutes);
  new Tailrace(stack, 'Export', {
    ...props,
    mappings: mappings ?? props.mappings,
    mappingsPath,
    glue,
    lagAlarmThreshold,
  });
  return stack;
}
