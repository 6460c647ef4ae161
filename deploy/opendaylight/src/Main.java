package qtrunk.opendaylight;

import com.google.common.base.Throwables;
import com.google.common.collect.Sets;
import com.typesafe.config.ConfigFactory;
import io.lighty.core.controller.api.LightyModule;
import io.lighty.core.controller.api.LightyServices;
import io.lighty.core.controller.impl.LightyControllerBuilder;
import io.lighty.core.controller.impl.util.ControllerConfigUtils;
import io.lighty.modules.northbound.restconf.community.impl.util.RestConfConfigUtils;
import io.lighty.modules.southbound.netconf.impl.util.NetconfConfigUtils;
import java.util.logging.LogManager;
import org.eclipse.jetty.util.log.Slf4jLog;

/**
 * Starts OpenDaylight's datastore, NETCONF southbound and RESTCONF, and prints "ready".
 * `qtrunk opendaylight serve` runs it in the state folder, with its settings on standard input.
 */
public final class Main {
    private Main() {}

    public static void main(String[] arguments) {
        // Each commit is in the journal before it is answered, so an orderly end would save nothing.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
        // Jetty then logs like all else. Jersey, which has a log of its own, only adds noise.
        System.setProperty("org.eclipse.jetty.util.log.class", Slf4jLog.class.getName());
        LogManager.getLogManager().reset();
        var out = System.out;
        System.setOut(System.err);
        try {
            var settings = Settings.read(System.in);
            var restconf = new Restconf(settings);
            var services = startDatastore();
            var cipher = new KeystoreCipher(settings.keystoreKey());
            new FileMounts(services.getBindingDataBroker(), cipher).replace(settings.controllers());
            Southbound.start(services, cipher);
            restconf.start(services);
            out.println("ready");
        } catch (Throwable error) {
            System.err.println("qtrunk: OpenDaylight cannot start: " + Throwables.getRootCause(error));
            Runtime.getRuntime().halt(1);
        }
    }

    private static LightyServices startDatastore() throws Exception {
        var configuration = ControllerConfigUtils.getDefaultSingleNodeConfiguration(
                Sets.union(RestConfConfigUtils.YANG_MODELS, NetconfConfigUtils.NETCONF_TOPOLOGY_MODELS));
        var akka = configuration.getActorSystemConfig();
        akka.setConfig(ConfigFactory.parseResources("qtrunk-akka.conf").withFallback(akka.getConfig()));
        var controller = new LightyControllerBuilder().from(configuration).build();
        start(controller);
        return controller.getServices();
    }

    static void start(LightyModule module) throws Exception {
        if (!module.start().get()) {
            throw new IllegalStateException(module.getClass().getSimpleName() + " failed; see above");
        }
    }
}
