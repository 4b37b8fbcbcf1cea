// A test framework for VSTest that needs nothing from NuGet. It names tests as xUnit does.
using System.Reflection;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

namespace Tiny;

[AttributeUsage(AttributeTargets.Method, AllowMultiple = true)]
public class CaseAttribute(params object[] arguments) : Attribute
{
    public object[] Arguments => arguments;
    public bool Skip { get; set; }
}

[FileExtension(".dll"), DefaultExecutorUri(Id), ExtensionUri(Id)]
public class Adapter : ITestDiscoverer, ITestExecutor
{
    const string Id = "executor://tiny";

    static IEnumerable<(TestCase Test, MethodInfo Method, CaseAttribute Row)> Find(IEnumerable<string> sources) =>
        from source in sources
        from type in Assembly.LoadFrom(source).GetTypes()
        from method in type.GetMethods()
        from row in method.GetCustomAttributes<CaseAttribute>()
        let name = $"{type.FullName}.{method.Name}"
        let shown = row.Arguments.Length == 0 ? name : $"{name}({string.Join(", ", row.Arguments)})"
        select (new TestCase(name, new Uri(Id), source) { DisplayName = shown, Id = Guid.NewGuid() }, method, row);

    public void DiscoverTests(
        IEnumerable<string> sources, IDiscoveryContext context, IMessageLogger logger, ITestCaseDiscoverySink sink)
    {
        foreach (var found in Find(sources)) sink.SendTestCase(found.Test);
    }

    public void RunTests(IEnumerable<string> sources, IRunContext context, IFrameworkHandle handle)
    {
        var filter = context.GetTestCaseFilter(["FullyQualifiedName"], _ => TestCaseProperties.FullyQualifiedName);
        foreach (var (test, method, row) in Find(sources))
        {
            if (filter?.MatchTestCase(test, _ => test.FullyQualifiedName) == false) continue;
            var result = new TestResult(test) { Outcome = row.Skip ? TestOutcome.Skipped : TestOutcome.Passed };
            try
            {
                if (!row.Skip) method.Invoke(Activator.CreateInstance(method.DeclaringType), row.Arguments);
            }
            catch (TargetInvocationException error)
            {
                result.Outcome = TestOutcome.Failed;
                result.ErrorMessage = error.InnerException.Message;
                result.ErrorStackTrace = error.InnerException.StackTrace;
            }
            handle.RecordResult(result);
        }
    }

    public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle handle) =>
        throw new NotSupportedException("only an editor runs tests by their ids");

    public void Cancel() { }
}
